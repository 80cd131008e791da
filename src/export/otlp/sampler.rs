//! Which requests are traced.

use crate::export::trace_context::Parent;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampler {
    /// A caller's own decision holds.
    pub parent_based: bool,
    pub ratio: f64,
}

impl Sampler {
    /// Decides by the id's last 56 bits, the random ones, so that every replica keeps the same traces.
    pub fn keeps(self, trace_id: [u8; 16], parent: Option<&Parent>) -> bool {
        const RANGE: u64 = 1 << 56;
        match parent {
            Some(parent) if self.parent_based => parent.flags & 1 == 1,
            _ => u128::from_be_bytes(trace_id) as u64 % RANGE >= ((1.0 - self.ratio) * RANGE as f64) as u64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_keeps_that_share_of_ids() {
        let ids = || (0..1024_u128).map(|step| (step << 46).to_be_bytes());
        let kept = |ratio| ids().filter(|id| Sampler { parent_based: true, ratio }.keeps(*id, None)).count();
        assert_eq!([kept(0.0), kept(0.25), kept(1.0)], [0, 256, 1024]);
    }

    #[test]
    fn a_caller_decides_only_for_a_parent_based_sampler() {
        for (parent_based, ratio, flags, wanted) in
            [(true, 1.0, 0, false), (true, 0.0, 3, true), (false, 1.0, 0, true), (false, 0.0, 1, false)]
        {
            let parent = Parent { trace_id: [0xff; 16], span_id: [1; 8], flags, state: None };
            assert_eq!(Sampler { parent_based, ratio }.keeps(parent.trace_id, Some(&parent)), wanted);
        }
    }
}
