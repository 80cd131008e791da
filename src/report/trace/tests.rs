use super::*;
use crate::report::synthetic::Traffic;

#[test]
fn chains_add_up_the_same_in_memory_and_in_temporary_files() {
    for bytes_in_memory in [usize::MAX, 0] {
        let mut chains = Chains { spill: Ok(Spill::new(bytes_in_memory)), ..Chains::new(&[], TimeZone::UTC) };
        let mut traffic = Traffic::new(1);
        for at in 0..3_000_u32 {
            chains.add(&Record {
                trace_id: Some((at % 300).to_string().into()),
                ttft_ms: Some(at.into()),
                ..traffic.mixed()
            });
        }
        let totals = chains.finish(2).unwrap();
        let slowest: Vec<_> =
            totals.slowest.iter().map(|(key, chain)| (&key.trace[..], chain.calls, chain.wait_ms)).collect();
        assert_eq!(slowest, [(&b"299"[..], 10.0, 16_490.0), (b"298", 10.0, 16_480.0)]);
        assert_eq!(totals.groups.sorted()[0].1.wait.count(), 300);
    }
}
