//! `firstlight bench`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use tokio::signal::unix::{SignalKind, signal};

use crate::bench::{Condition, Plan, Prompt, Results, Run, Runner, Sample, Scenario, Target, Workload};
use crate::config::{self, Config, SourceFlags};
use crate::measure::{Outcome, Record, Text};
use crate::proxy::Direct;
use crate::report::Format;
use crate::{bench, history};

/// 1 is any error, and 2 a mistake on the command line.
const GATE_FAILED: u8 = 3;
/// What shells report for a command that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
#[command(mut_arg("request_usage", |arg| arg.hide(true)), mut_arg("pass_client_key", |arg| arg.hide(true)))]
pub struct Args {
    #[command(flatten)]
    source: SourceFlags,
    /// A model to ask of every upstream that serves it. Repeat it to compare models
    #[arg(long, required = true, value_delimiter = ',')]
    model: Vec<String>,
    /// Built-in prompts [default: all four, unless --prompts or --prompt-tokens is given]
    #[arg(long, value_delimiter = ',')]
    scenario: Vec<Scenario>,
    /// Prompts of these lengths, such as 200,2k,16k
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = token_count)]
    prompt_tokens: Vec<u32>,
    /// Your own prompts: one on each line, as plain text or JSON Lines
    #[arg(long, value_name = "FILE")]
    prompts: Option<PathBuf>,
    /// Measured requests per target and case
    #[arg(long, value_name = "N", default_value = "20", value_parser = within(1, 100_000))]
    runs: usize,
    /// Requests in flight at once; several values make a sweep, such as 1,8,32
    #[arg(long, value_name = "N,...", default_value = "1", value_delimiter = ',', value_parser = within(1, 1_000))]
    concurrency: Vec<usize>,
    /// Small unmeasured requests per target and connection, sent first
    #[arg(long, value_name = "N", default_value = "1", value_parser = within(0, 100))]
    warmup: usize,
    /// Send each request twice, to show a warm prompt cache beside a cold one
    #[arg(long)]
    warm_cache: bool,
    /// The limit on each answer, reasoning included [default: each prompt's own]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_tokens: Option<u32>,
    /// Sent as `reasoning_effort` with every measured request
    #[arg(long, value_name = "LEVEL")]
    reasoning_effort: Option<String>,
    /// How long to wait for the first token, and for each piece after it
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = timeout)]
    timeout: Duration,
    /// Exit with 3 if this holds for any target in any case, such as 'ttft_p95>500ms', 'tps_p5<40' or 'error_rate>1%'
    #[arg(long, value_name = "CONDITION")]
    fail_if: Vec<Condition>,
    /// Print the number of requests and the most that they can cost, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// How the results are written
    #[arg(long, default_value = "table")]
    format: Format,
    /// Where this run is made, such as a cloud region [default: the host's name]
    #[arg(long, value_name = "NAME", env = "FIRSTLIGHT_LOCATION")]
    location: Option<String>,
    /// Where the run is stored [default: $XDG_DATA_HOME/firstlight]
    #[arg(long, env = "FIRSTLIGHT_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Do not store the run
    #[arg(long, env = "FIRSTLIGHT_NO_HISTORY", value_parser = config::switch)]
    no_history: bool,
}

pub fn run(args: Args) -> super::Exit {
    crate::server::raise_descriptor_limit();
    let config = config::load_upstreams(&args.source)?;
    let plan = args.plan(&config)?;
    let announcement = bench::announce(&plan, &args.fail_if);
    if args.dry_run {
        announcement.print(args.format)?;
        return Ok(ExitCode::SUCCESS);
    }
    announcement.write(Format::Table, &mut std::io::stderr())?;
    eprintln!();

    let keeps_history = config.history.is_some() && !args.no_history;
    let run = Run::new(args.location(), Timestamp::now());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let samples = runtime.block_on(measure(&plan, config, &run, args.timeout));
    runtime.shutdown_background();
    let samples = samples?;
    if samples.is_empty() {
        eprintln!("Interrupted before anything was measured.");
        return Ok(INTERRUPTED.into());
    }

    let results = Results::new(&plan, &samples);
    let mut document = results.document(&run);
    let passed = results.judge(&args.fail_if, &mut document);
    if keeps_history {
        // The requests are paid for, so a bad disk must not cost their results.
        match args.store(&samples, &run) {
            Ok(note) => document.note(note),
            Err(error) => eprintln!("warning: the run was not stored: {error}"),
        }
    }
    document.print(args.format)?;
    if samples.len() < plan.measured_requests() {
        Ok(INTERRUPTED.into())
    } else if samples.iter().all(|sample| sample.record.outcome != Outcome::Ok) {
        Err("every request failed".into())
    } else {
        Ok(if passed { ExitCode::SUCCESS } else { GATE_FAILED.into() })
    }
}

impl Args {
    fn plan(&self, config: &Config) -> Result<Plan, String> {
        let models: Vec<Text> = self.model.iter().map(|model| model.trim().into()).collect();
        if models.iter().any(|model| model.is_empty() || model.len() > 256) {
            return Err("--model takes a model's name, of 1 to 256 bytes".into());
        }
        let targets = Target::all(&config.upstreams, &distinct(&models))?;
        let needs_prices = self.fail_if.iter().any(Condition::needs_prices);
        if let Some(unpriced) = targets.iter().find(|target| needs_prices && target.prices().is_none()) {
            return Err(format!(
                "--fail-if on cost needs prices for {}. Add them to the configuration",
                unpriced.label()
            ));
        }
        let (concurrency, workloads) = (distinct(&self.concurrency), self.workloads()?);
        Plan { targets, workloads, concurrency, runs: self.runs, warm_up: self.warmup, warm_cache: self.warm_cache }
            .within_bounds()
    }

    fn workloads(&self) -> Result<Vec<Workload>, String> {
        let chose_none = self.scenario.is_empty() && self.prompt_tokens.is_empty() && self.prompts.is_none();
        let scenarios = distinct(if chose_none { Scenario::value_variants() } else { &self.scenario });
        let mut workloads = Vec::new();
        workloads.extend(
            scenarios
                .into_iter()
                .map(|scenario| Workload { name: scenario.name().into(), prompts: vec![scenario.prompt()] }),
        );
        workloads.extend(distinct(&self.prompt_tokens).into_iter().map(|tokens| {
            let size = if tokens % 1000 == 0 { format!("{}k", tokens / 1000) } else { tokens.to_string() };
            Workload { name: format!("prompt-{size}"), prompts: vec![Prompt::of_length(tokens)] }
        }));
        if let Some(path) = &self.prompts {
            workloads.push(Workload { name: "prompts".into(), prompts: bench::prompts_file::read(path)? });
        }
        for prompt in workloads.iter_mut().flat_map(|workload| &mut workload.prompts) {
            prompt.max_output_tokens = self.max_tokens.unwrap_or(prompt.max_output_tokens);
            if let Some(effort) = &self.reasoning_effort {
                prompt.options.insert("reasoning_effort".into(), effort.as_str().into());
            }
        }
        Ok(workloads)
    }

    fn location(&self) -> Text {
        let host =
            || std::fs::read_to_string("/proc/sys/kernel/hostname").ok().or_else(|| std::env::var("HOSTNAME").ok());
        let location = self.location.clone().filter(|location| !location.trim().is_empty()).or_else(host);
        location.as_deref().unwrap_or("an unnamed host").trim().chars().take(64).collect()
    }

    /// Says how to find the run again.
    fn store(&self, samples: &[Sample], run: &Run) -> Result<String, history::Error> {
        let dir = self.data_dir.clone().map_or_else(history::default_dir, Ok)?;
        history::append(&dir, &samples.iter().map(|sample| sample.record.clone()).collect::<Vec<Record>>())?;
        let flag = self.data_dir.as_ref().map(|dir| format!(" --data-dir '{}'", dir.display())).unwrap_or_default();
        Ok(format!("Stored. To compare a later run with it: firstlight report{flag} --run LATER --compare {}", run.id))
    }
}

/// Until the plan is done, or a signal cuts it short.
async fn measure(
    plan: &Plan,
    config: Config,
    run: &Run,
    timeout: Duration,
) -> Result<Vec<Sample>, crate::upstream::BoxError> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let progress = ProgressBar::new((plan.warm_up_requests() + plan.measured_requests()) as u64)
        .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len}, {eta} left: {msg}")?);
    let runner = Runner::new(plan, run, Direct::standalone(config)?, timeout, &progress);
    let mut samples = Vec::new();
    let ended = tokio::select! {
        ended = runner.run(|sample| samples.push(sample)) => ended,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    };
    progress.finish_and_clear();
    ended?;
    Ok(samples)
}

fn distinct<T: Clone + PartialEq>(items: &[T]) -> Vec<T> {
    items.iter().enumerate().filter(|&(at, item)| !items[..at].contains(item)).map(|(_, item)| item.clone()).collect()
}

fn within(least: u64, most: u64) -> RangedU64ValueParser<usize> {
    (least..=most).into()
}

fn timeout(text: &str) -> Result<Duration, String> {
    let timeout = config::units::duration(text).map_err(|why| format!("it {why}"))?;
    if timeout.is_zero() { Err("it must be longer than zero".into()) } else { Ok(timeout) }
}

fn token_count(text: &str) -> Result<u32, &'static str> {
    let text = text.trim().to_lowercase();
    let scaled =
        [("k", 1e3), ("m", 1e6)].into_iter().find_map(|(suffix, scale)| Some((text.strip_suffix(suffix)?, scale)));
    let (number, scale) = scaled.unwrap_or((&text, 1.0));
    let count = number.trim().parse::<f64>().map(|number| (number * scale).round());
    let count = count.ok().filter(|count| (32.0..=2e6).contains(count));
    count.map(|count| count as u32).ok_or("use a number of tokens from 32 to 2m, such as 200, 2k or 16k")
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        args: Args,
    }

    fn plan(flags: &str) -> Result<Plan, String> {
        let args = Line::parse_from(format!("bench --model m,m {flags}").split_whitespace()).args;
        args.plan(&config::from_toml("upstreams.a.url = \"http://h\"").unwrap())
    }

    fn case_names(flags: &str) -> Vec<String> {
        let plan = plan(flags).unwrap();
        plan.cases().into_iter().map(|case| plan.name(case)).collect()
    }

    #[test]
    fn flags_choose_the_cases() {
        assert_eq!(case_names(""), ["short", "code", "article", "reasoning"]);
        assert_eq!(plan("").unwrap().measured_requests(), 80);
        assert_eq!(case_names("--prompt-tokens 200,2k,2000,1.5K"), ["prompt-200", "prompt-2k", "prompt-1500"]);
        let sweep = case_names("--scenario code --concurrency 1,8 --warm-cache");
        assert_eq!(sweep, ["code", "code warm", "code x8", "code x8 warm"]);
    }

    #[test]
    fn a_gate_on_cost_is_refused_without_prices() {
        assert!(plan("--fail-if cost>1").is_err_and(|error| error.contains("needs prices for m on a")));
    }
}
