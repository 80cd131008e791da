//! What is asked, and the built-in scenarios.

use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use serde_json::{Map, Value, json};

/// Room for a chat template and the unique prefix.
const TEMPLATE_TOKENS: u64 = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct Prompt {
    /// Chat Completions messages. Never empty.
    pub messages: Vec<Value>,
    /// More fields of the request, such as `tools`.
    pub options: Map<String, Value>,
    pub max_output_tokens: u32,
    /// No tokenizer should make more of it than this.
    pub max_input_tokens: u64,
}

impl Prompt {
    pub fn new(messages: Vec<Value>, options: Map<String, Value>, max_output_tokens: u32) -> Self {
        // A token is at least a byte.
        let bytes: usize = messages.iter().chain(options.values()).map(|part| part.to_string().len()).sum();
        Self { messages, options, max_output_tokens, max_input_tokens: bytes as u64 + TEMPLATE_TOKENS }
    }

    pub fn from_user(text: &str, max_output_tokens: u32) -> Self {
        Self::new(vec![json!({"role": "user", "content": text})], Map::new(), max_output_tokens)
    }

    /// As small as a request can be while its speed can still be read.
    pub fn tiny() -> Self {
        Self::from_user("Count from one to thirty in words.", 32)
    }

    /// About this many tokens, whatever the tokenizer: common three-letter words are one token in each.
    pub fn of_length(tokens: u32) -> Self {
        const WORDS: [&str; 24] = [
            "air", "art", "bed", "box", "car", "cat", "cup", "day", "dog", "eye", "gas", "ice", "job", "law", "map",
            "new", "oil", "old", "red", "run", "sea", "sun", "top", "way",
        ];
        const QUESTION: &str = "\n\nIgnore those words. Explain in 300 words how a river shapes its valley.";
        // The question, the unique prefix and a short chat template.
        const FRAME_TOKENS: u32 = 32;
        let mut random = SmallRng::seed_from_u64(tokens.into());
        let words: Vec<_> = (FRAME_TOKENS..tokens).filter_map(|_| WORDS.choose(&mut random).copied()).collect();
        let max_input_tokens = u64::from(tokens) * 5 / 4 + TEMPLATE_TOKENS;
        Self { max_input_tokens, ..Self::from_user(&(words.join(" ") + QUESTION), 256) }
    }

    /// The request's fields, opening with a tag. Caches match from the start, so only an equal tag can hit one.
    pub fn tagged(&self, tag: u64) -> Map<String, Value> {
        let tag = format!("({:012}) ", tag % 1_000_000_000_000);
        let mut fields = self.options.clone();
        let mut messages = Value::Array(self.messages.clone());
        match messages.pointer_mut("/0/content") {
            Some(Value::String(text)) => text.insert_str(0, &tag),
            Some(Value::Array(parts)) => parts.insert(0, json!({"type": "text", "text": tag})),
            _ => {}
        }
        // Providers put tools ahead of the messages.
        let first_tool = fields.get_mut("tools").and_then(|tools| tools.pointer_mut("/0/function"));
        if let Some(Value::Object(function)) = first_tool {
            let description = function.get("description").and_then(Value::as_str).unwrap_or_default();
            function.insert("description".into(), format!("{tag}{description}").into());
        }
        fields.insert("messages".into(), messages);
        fields
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Scenario {
    /// An answer of about 50 words
    Short,
    /// Completing a function
    Code,
    /// An article of 1,000 words
    Article,
    /// A problem of several steps
    Reasoning,
}

impl Scenario {
    pub fn name(self) -> &'static str {
        match self {
            Self::Short => "short",
            Self::Code => "code",
            Self::Article => "article",
            Self::Reasoning => "reasoning",
        }
    }

    /// Each limit leaves room for some reasoning before the answer, and is what bounds the cost.
    pub fn prompt(self) -> Prompt {
        match self {
            Self::Short => Prompt::from_user("In about 50 words, explain why bread rises.", 1024),
            Self::Code => Prompt::from_user(CODE, 1024),
            Self::Article => Prompt::from_user(ARTICLE, 2048),
            Self::Reasoning => Prompt::from_user(REASONING, 4096),
        }
    }
}

const CODE: &str = r#"Complete this Python function. Reply with the code alone.

def free_slots(busy: list[tuple[int, int]], opens: int, closes: int, shortest: int) -> list[tuple[int, int]]:
    """The gaps of at least `shortest` minutes between `opens` and `closes`.

    `busy` holds (start, end) pairs in any order. They may overlap, and may reach outside opening hours.
    """
"#;

const ARTICLE: &str = "Write an article of 1,000 words for general readers on how a city gets its drinking water, \
    from the rain on the hills to the kitchen tap. Use a title and plain paragraphs.";

const REASONING: &str = "A ferry leaves the harbour at 07:10 and every 45 minutes after that. The crossing takes 28 \
    minutes. From the far pier, a bus leaves at 07:00 and every 35 minutes after that, and takes 22 minutes to the \
    museum. Changing from ferry to bus takes at least 6 minutes. Which is the last ferry that gets a visitor to the \
    museum by 11:30, and how long is the wait at the pier? Work step by step, then give the answer.";
