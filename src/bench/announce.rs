//! What a run is about to send and spend.

use super::gate::Condition;
use super::plan::Plan;
use crate::report::{Column, Document, Table, Unit};

pub fn announce(plan: &Plan, gate: &[Condition]) -> Document {
    let mut document = Document::new("Benchmark plan");
    let (measured, warm_up) = (plan.measured_requests(), plan.warm_up_requests());
    let costs: Vec<_> = plan.targets.iter().map(|target| plan.most_cost(target)).collect();
    let priced: f64 = costs.iter().flatten().sum();
    let cost = match costs.iter().flatten().count() {
        0 => "Their cost is unknown: the configuration has no prices for these models.".to_owned(),
        count if count == costs.len() => format!("They cost at most {}.", Unit::Usd.show(priced)),
        _ => format!("Those with prices cost at most {}, and the rest have no known bound.", Unit::Usd.show(priced)),
    };
    document.finding(format!("{} requests: {measured} measured and {warm_up} to warm up. {cost}", measured + warm_up));
    document.fact("requests", measured + warm_up);
    document.fact("max_cost_usd", costs.iter().copied().sum::<Option<f64>>());

    let columns = vec![
        Column::new("model", "model", Unit::Name),
        Column::new("upstream", "upstream", Unit::Name),
        Column::new("requests", "requests", Unit::Count),
        Column::new("max_cost_usd", "cost at most", Unit::Usd),
    ];
    let mut targets = Table::new("targets", "Targets", columns);
    let each = ((measured + warm_up) / plan.targets.len()) as u64;
    for (target, cost) in plan.targets.iter().zip(costs) {
        targets.rows.push(vec![
            target.model.as_str().into(),
            target.upstream.name.as_str().into(),
            each.into(),
            cost.into(),
        ]);
    }
    document.table(targets);
    document.table(cases(plan));
    document.notes.extend(cautions(plan, gate));
    document
}

fn cases(plan: &Plan) -> Table {
    let columns = vec![
        Column::new("case", "case", Unit::Name),
        Column::new("runs", "runs", Unit::Count),
        Column::new("prompts", "prompts", Unit::Count),
        Column::new("max_output_tokens", "output tokens at most", Unit::Count),
    ];
    let mut table = Table::new("cases", "Cases, for each target", columns);
    for case in plan.cases() {
        let runs = plan.runs_of(case);
        let prompts = plan.workloads[case.workload].prompts.iter().take(runs);
        let longest = prompts.clone().map(|prompt| u64::from(prompt.max_output_tokens)).max();
        table.rows.push(vec![
            plan.name(case).into(),
            (runs as u64).into(),
            (prompts.len() as u64).into(),
            longest.into(),
        ]);
    }
    table
}

fn cautions(plan: &Plan, gate: &[Condition]) -> Vec<String> {
    let runs = plan.cases().into_iter().map(|case| plan.runs_of(case)).min().unwrap_or(0);
    let unused = plan.workloads.iter().map(|workload| workload.prompts.len()).filter(|&prompts| prompts > runs);
    let unused = unused
        .map(|prompts| format!("Only the first {runs} of {prompts} prompts are sent. --runs {prompts} sends all."));
    let thin = gate.iter().filter(|condition| condition.samples_needed() > runs as u64).map(|condition| {
        let (text, needed) = (&condition.text, condition.samples_needed());
        format!("Warning: {runs} runs are too few for {text}, so chance can decide it. Use at least --runs {needed}.")
    });
    unused.chain(thin).collect()
}
