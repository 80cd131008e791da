//! `firstlight report`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::history;
use crate::measure::{Outcome, PromptBand, Source};
use crate::report::{self, Dimension, Filter, Format, Input, Query, Question, Use};

const EXAMPLES: &str = "\
Examples:
  firstlight report --since 24h --by model,prompt     What is my p95 with long prompts?
  firstlight report --by hour --model 'gpt-*'         Is it worse in the afternoon?
  firstlight report --for voice                       Which model and upstream suit a voice agent?
  firstlight report --since 1d --compare previous     Did anything change since yesterday?
  firstlight report --format html > report.html       One file with charts
  firstlight report a.jsonl b.jsonl.gz                From request logs";

const FILTERS: &str = "Filters (repeat one, or join values by commas; * in a name matches anything)";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Request logs to read in place of history, plain or gzipped; `-` is standard input
    #[arg(value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Where history is kept [default: $XDG_DATA_HOME/firstlight]
    #[arg(long, env = "FIRSTLIGHT_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The start: 2h, 7d, yesterday, 14:00, 2026-03-01 or 2026-03-01T14:00Z [default: the first record]
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// The end, which is not included [default: the last record]
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// The time zone for hours, days and times without an offset, such as Europe/Paris [default: the system's]
    #[arg(long, value_name = "ZONE", value_parser = time_zone)]
    tz: Option<TimeZone>,
    /// What to group by, joined by commas [default: model,upstream]
    #[arg(long, value_name = "DIMENSIONS", value_delimiter = ',', ignore_case = true)]
    by: Vec<Dimension>,
    /// Rank the groups for a use
    #[arg(long = "for", value_name = "USE", ignore_case = true, conflicts_with = "compare")]
    purpose: Option<Use>,
    /// Compare with a baseline: what came before TIME, the period FROM..TO, the `previous` period of the same length,
    /// or, with --run, another run
    #[arg(long, value_name = "BASELINE")]
    compare: Option<String>,
    /// How to write the report
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// How many traces `--by trace` lists
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=50_000))]
    limit: u32,
    /// Print the records themselves, as the JSON lines of a request log
    #[arg(long, conflicts_with_all = ["by", "purpose", "compare", "format"])]
    records: bool,
    #[command(flatten, next_help_heading = FILTERS)]
    filters: Filters,
}

#[derive(clap::Args)]
struct Filters {
    /// The model, as the application asked for it
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    model: Vec<String>,
    /// The upstream that was tried
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    upstream: Vec<String>,
    /// That upstream's region
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    region: Vec<String>,
    /// The route that took the request
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    route: Vec<String>,
    /// The client whose key was used
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    app: Vec<String>,
    /// The reasoning effort that was asked for
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    effort: Vec<String>,
    /// The prompt's size band, named by its upper end in tokens
    #[arg(long, value_delimiter = ',', value_name = "BAND", value_parser = names(PromptBand::ALL, PromptBand::as_str))]
    prompt: Vec<String>,
    /// How much of the prompt was cached: nothing, under half, or more
    #[arg(long, value_delimiter = ',', value_name = "USE", value_parser = ["miss", "partial", "hit"])]
    cache: Vec<String>,
    /// The API that was called [default: all but other]
    #[arg(long, value_delimiter = ',', value_parser = ["chat", "completions", "responses", "messages", "gemini", "embeddings", "other"])]
    api: Vec<String>,
    /// How the request ended
    #[arg(long, value_delimiter = ',', value_parser = names(Outcome::ALL, Outcome::as_str))]
    outcome: Vec<String>,
    /// The trace id from the traceparent header
    #[arg(long, value_delimiter = ',', value_name = "ID")]
    trace: Vec<String>,
    /// A stored run of `firstlight bench`; `--source bench --by run` lists them
    #[arg(long, value_delimiter = ',', value_name = "ID")]
    run: Vec<String>,
    /// Who sent the request [default: traffic, or bench with --run]
    #[arg(long, value_delimiter = ',', value_parser = names(Source::ALL, Source::as_str))]
    source: Vec<String>,
}

pub fn run(args: Args) -> super::Exit {
    let now = Timestamp::now().to_zoned_datetime(args.tz.clone().unwrap_or_else(TimeZone::system));
    let time = |flag, text: &Option<String>, default| {
        text.as_ref().map_or(Ok(default), |text| report::parse_time(text, &now).map_err(|why| format!("{flag}: {why}")))
    };
    let period = time("--since", &args.since, Timestamp::MIN)?..time("--until", &args.until, Timestamp::MAX)?;
    if period.is_empty() {
        return Err("--since must be earlier than --until".into());
    }
    let runs = &args.filters.run;
    let of_runs = |runs: &[String]| Filter::default().with(Dimension::Run, runs);
    let by_trace = args.by.contains(&Dimension::Trace);
    let question = match (&args.compare, args.purpose) {
        (None, None) if by_trace => Question::Traces(args.limit as usize),
        (None, None) => Question::Matrix,
        _ if by_trace => return Err("--by trace cannot be combined with --for or --compare; --trace ID filters".into()),
        (None, Some(purpose)) => Question::Rank(purpose),
        (Some(baseline), _) if runs.contains(baseline) => return Err("--compare names the same run as --run".into()),
        (Some(baseline), _) if !runs.is_empty() => {
            Question::Compare([std::slice::from_ref(baseline), runs].map(|runs| (period.clone(), of_runs(runs))))
        }
        (Some(baseline), _) => {
            let periods =
                report::parse_comparison(baseline, &period, &now).map_err(|why| format!("--compare: {why}"))?;
            Question::Compare(periods.map(|period| (period, Filter::default())))
        }
    };
    let input = match &args.data_dir {
        _ if !args.logs.is_empty() => Input::Logs(args.logs.clone()),
        Some(dir) => Input::History(dir.clone()),
        None => Input::History(history::default_dir()?),
    };
    let filter = args.filters.filter().with(Dimension::Run, if args.compare.is_some() { &[][..] } else { runs });
    let query =
        Query { input, sources: args.filters.sources(), period, filter, by: args.by(), zone: now.time_zone().clone() };
    if args.records {
        return print_records(&query);
    }
    query.answer(&question)?.print(args.format)?;
    Ok(ExitCode::SUCCESS)
}

fn print_records(query: &Query) -> super::Exit {
    let (mut out, mut written) = (io::BufWriter::new(io::stdout().lock()), Ok(()));
    let notes = query.records(|record| {
        if written.is_ok() {
            written = serde_json::to_writer(&mut out, record).map_err(io::Error::from).and_then(|()| writeln!(out));
        }
    })?;
    notes.iter().for_each(|note| eprintln!("{note}"));
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

impl Args {
    fn by(&self) -> Vec<Dimension> {
        let mut by = self.by.clone();
        if by.is_empty() {
            by.extend((!self.filters.run.is_empty() && self.purpose.is_none()).then_some(Dimension::Case));
            by.extend([Dimension::Model, Dimension::Upstream]);
        }
        let is_first = |&(at, dimension): &(usize, &Dimension)| !by[..at].contains(dimension);
        by.iter().enumerate().filter(is_first).map(|(_, dimension)| *dimension).collect()
    }
}

impl Filters {
    fn filter(&self) -> Filter {
        Filter::default()
            .with(Dimension::Model, &self.model)
            .with(Dimension::Upstream, &self.upstream)
            .with(Dimension::Region, &self.region)
            .with(Dimension::Route, &self.route)
            .with(Dimension::App, &self.app)
            .with(Dimension::Effort, &self.effort)
            .with(Dimension::Prompt, &self.prompt)
            .with(Dimension::Cache, &self.cache)
            .with(Dimension::Api, &self.api)
            .with(Dimension::Outcome, &self.outcome)
            .with(Dimension::Trace, &self.trace)
    }

    fn sources(&self) -> Vec<Source> {
        if self.source.is_empty() {
            return vec![if self.run.is_empty() { Source::Traffic } else { Source::Bench }];
        }
        Source::ALL.iter().copied().filter(|source| self.source.iter().any(|name| name == source.as_str())).collect()
    }
}

fn names<T: Copy>(all: &[T], name: fn(T) -> &'static str) -> PossibleValuesParser {
    PossibleValuesParser::new(all.iter().copied().map(name))
}

fn time_zone(name: &str) -> Result<TimeZone, &'static str> {
    let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name);
    zone.map_err(|_| "write a name such as UTC or Europe/Paris, or an offset such as +05:30")
}
