//! `firstlight report`.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> super::Exit {
    Err("`report` is not built yet".into())
}
