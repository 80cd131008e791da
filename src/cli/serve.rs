//! `firstlight serve`.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> super::Exit {
    Err("`serve` is not built yet".into())
}
