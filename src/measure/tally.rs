//! Everything that an answer's events have said so far.

use std::time::Instant;

use smallvec::SmallVec;

use super::Text;
use super::estimate::{Context, Size};
use super::think::Think;
use super::timeline::Timeline;
use super::tools::Tools;
use crate::wire::{Event, Kind, Label, Output, Sink, Usage};

/// OpenAI's limit on `n`. Any choices beyond it are counted as the last one.
const MAX_CHOICES: usize = 128;
/// What a call costs beyond its name and arguments: the markers around them.
const TOOL_CALL_TOKENS: u64 = 8;

#[derive(Default)]
pub struct Tally {
    pub timeline: Timeline,
    pub answer: Size,
    pub choices: SmallVec<[Choice; 1]>,
    pub reasoning: Size,
    /// When the answer began with what may yet become `<think>`.
    pub maybe_visible: Option<Instant>,
    pub has_summary: bool,
    pub has_reasoned: bool,
    pub has_ended: bool,
    pub has_failed: bool,
    pub refusal: Option<u16>,
    /// An event was missed before the first output, or before the first visible output.
    pub missed_first: bool,
    pub missed_visible: bool,
    pub usage: Usage,
    /// How many events of output the reported count covers.
    pub events_at_usage: u64,
    pub tools: Tools,
    pub finish_reason: Option<Text>,
    labels: [Option<Text>; 5],
}

#[derive(Clone, Copy, Default)]
pub struct Choice {
    pub weight: u64,
    context: Context,
    think: Think,
    has_begun: bool,
    has_finished: bool,
}

/// A tally that takes events as having arrived `now`.
pub struct At<'a> {
    pub tally: &'a mut Tally,
    pub now: Instant,
}

impl Sink for At<'_> {
    fn event(&mut self, event: Event<'_>) {
        self.tally.observe(event, self.now);
    }

    #[inline]
    fn output(&mut self, output: Output<'_>) {
        self.tally.add_output(output, self.now);
    }
}

impl Tally {
    pub fn label(&self, label: Label) -> Option<&Text> {
        self.labels[label as usize].as_ref()
    }

    pub fn take_label(&mut self, label: Label) -> Option<Text> {
        self.labels[label as usize].take()
    }

    /// The terminal event has come, or a finish reason for every choice.
    pub fn is_finished(&self) -> bool {
        self.has_ended
            || self.finish_reason.is_some()
                && self.choices.iter().all(|choice| choice.has_finished || !choice.has_begun)
    }

    pub fn events(&self) -> u64 {
        self.answer.events + self.reasoning.events
    }

    fn observe(&mut self, event: Event<'_>, now: Instant) {
        match event {
            Event::Output(output) => self.add_output(output, now),
            Event::ToolCall { choice, index, id } => self.tools.begin(choice, index, id),
            Event::Reasoned => self.has_reasoned = true,
            Event::Usage(usage) => {
                self.usage = usage.over(self.usage);
                if usage.output.is_some() {
                    self.events_at_usage = self.events();
                }
            }
            Event::Label(label, text) => {
                let kept = &mut self.labels[label as usize];
                if kept.as_ref().is_none_or(|kept| kept.as_bytes() != text.escaped()) {
                    *kept = text.to_name();
                }
            }
            Event::Finish { choice, reason } => {
                choice_at(&mut self.choices, choice).has_finished = true;
                if choice == 0 || self.finish_reason.is_none() {
                    self.finish_reason = reason.to_name();
                }
            }
            Event::End => self.has_ended = true,
            Event::Error { refusal } => (self.has_failed, self.refusal) = (true, self.refusal.or(refusal)),
            Event::Gap => {
                self.missed_first |= self.timeline.first.is_none();
                self.missed_visible |= self.timeline.first_visible.is_none();
            }
        }
    }

    #[inline]
    fn add_output(&mut self, output: Output<'_>, now: Instant) {
        let choice = choice_at(&mut self.choices, output.choice);
        let size = match output.kind {
            Kind::Media => Size::default(),
            Kind::ToolName => choice.context.measure(output.text) + Size::unseen(TOOL_CALL_TOKENS),
            _ => choice.context.measure(output.text),
        };
        choice.weight += size.weight;
        choice.has_begun = true;
        let is_plain_answer = output.kind == Kind::Text && choice.think == Think::Answering;
        if is_plain_answer || self.classify(output, now) {
            self.answer = self.answer + size;
        } else {
            self.reasoning = self.reasoning + size;
        }
        self.timeline.note_output(size.weight, now);
    }

    /// Stops the second clock if `output` is visible. Returns whether it is part of the answer rather than reasoning.
    fn classify(&mut self, output: Output<'_>, now: Instant) -> bool {
        match output.kind {
            Kind::Reasoning => return false,
            Kind::Summary => {
                self.has_summary = true;
                return false;
            }
            Kind::Text => return self.classify_text(output, now),
            Kind::Arguments(index) => self.tools.add_arguments(output.choice, index, output.text),
            Kind::ToolName | Kind::ToolInput | Kind::Media => {}
        }
        self.timeline.note_visible(now);
        true
    }

    fn classify_text(&mut self, output: Output<'_>, now: Instant) -> bool {
        let think = &mut choice_at(&mut self.choices, output.choice).think;
        let before = std::mem::replace(think, think.after(output.text));
        match *think {
            Think::Blank => true,
            Think::Opening(_) => {
                self.maybe_visible.get_or_insert(now);
                true
            }
            Think::Inside(_) | Think::Closed => {
                self.maybe_visible = None;
                false
            }
            Think::Answering => {
                // What looked like the start of a tag was the start of the answer, unless this event held a whole block.
                let was_pending = matches!(before, Think::Opening(_)) && !before.opens_block(output.text);
                let pending_since = self.maybe_visible.take().filter(|_| was_pending);
                self.timeline.note_visible(pending_since.unwrap_or(now));
                true
            }
        }
    }
}

#[inline]
fn choice_at(choices: &mut SmallVec<[Choice; 1]>, index: u32) -> &mut Choice {
    let index = (index as usize).min(MAX_CHOICES - 1);
    if index >= choices.len() {
        choices.resize(index + 1, Choice::default());
    }
    &mut choices[index]
}
