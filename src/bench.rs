//! Controlled comparisons of endpoints, through the proxy's own path and meter. `docs/bench.md` describes the method.

mod announce;
mod caller;
mod gate;
mod metric;
mod plan;
mod prompt;
pub mod prompts_file;
mod results;
mod run;
#[cfg(test)]
mod tests;
mod winners;

pub use announce::announce;
pub use caller::{Caller, failure};
pub use gate::Condition;
pub use plan::{Plan, Target, Workload};
pub use prompt::{Prompt, Scenario};
pub use results::{Results, Run};
pub use run::{Runner, Sample};
