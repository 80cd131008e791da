//! What an answer can say, whichever API it speaks.

use super::Str;

/// Whatever is told about an answer's events, in the order in which they arrived.
pub trait Sink {
    fn event(&mut self, event: Event<'_>);

    /// The one frequent event, which a sink may take by a shorter way.
    fn output(&mut self, output: Output<'_>) {
        self.event(Event::Output(output));
    }
}

impl<F: FnMut(Event<'_>)> Sink for F {
    fn event(&mut self, event: Event<'_>) {
        self(event);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event<'a> {
    Output(Output<'a>),
    /// A call that the application must run begins, or says its name again. It is not output by itself.
    ToolCall {
        choice: u32,
        index: u32,
        id: Str<'a>,
    },
    /// The model reasoned, whether or not any of that is shown.
    Reasoned,
    /// Running totals: each field replaces its earlier value.
    Usage(Usage),
    /// Never empty.
    Label(Label, Str<'a>),
    /// One choice has finished, for this reason.
    Finish {
        choice: u32,
        reason: Str<'a>,
    },
    /// The terminal event: nothing more will come.
    End,
    Error {
        /// The 4xx status that it stands for, if it is about the request or its key.
        refusal: Option<u16>,
    },
    /// An event was too large to read, so something may have been missed.
    Gap,
}

/// Something that the model generated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Output<'a> {
    pub kind: Kind,
    pub choice: u32,
    /// Never empty.
    pub text: Str<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Text or a refusal. It may open with a `<think>` block.
    Text,
    Reasoning,
    /// A summary of reasoning, which says nothing about the model's speed.
    Summary,
    ToolName,
    /// A piece of the JSON arguments of the call with this index.
    Arguments(u32),
    /// A tool's input that need not be JSON, such as code.
    ToolInput,
    /// Audio or an image, whose encoded text says nothing about its tokens.
    Media,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    Id,
    Conversation,
    Model,
    Fingerprint,
    ServiceTier,
}

/// The provider's own figures. Output includes reasoning, whatever the provider's convention.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub input: Option<u32>,
    /// Anthropic's convention. It is kept as it is because each of the three counts can be updated alone.
    pub input_excludes_cache: bool,
    pub cached: Option<u32>,
    pub cache_write: Option<u32>,
    pub output: Option<u32>,
    pub reasoning: Option<u32>,
    pub cost_usd: Option<f64>,
    pub queue_ms: Option<f64>,
    pub prefill_ms: Option<f64>,
}

impl Usage {
    /// These figures, with gaps filled from `earlier`.
    pub fn over(self, earlier: Self) -> Self {
        Self {
            input: self.input.or(earlier.input),
            input_excludes_cache: self.input.map_or(earlier.input_excludes_cache, |_| self.input_excludes_cache),
            cached: self.cached.or(earlier.cached),
            cache_write: self.cache_write.or(earlier.cache_write),
            output: self.output.or(earlier.output),
            reasoning: self.reasoning.or(earlier.reasoning),
            cost_usd: self.cost_usd.or(earlier.cost_usd),
            queue_ms: self.queue_ms.or(earlier.queue_ms),
            prefill_ms: self.prefill_ms.or(earlier.prefill_ms),
        }
    }

    /// All of the input, cached or not.
    pub fn total_input(&self) -> Option<u64> {
        let input = u64::from(self.input?);
        let cache = u64::from(self.cached.unwrap_or(0)) + u64::from(self.cache_write.unwrap_or(0));
        // A part that is larger than the whole was not counted in it.
        Some(if self.input_excludes_cache || cache > input { input + cache } else { input })
    }
}
