//! `firstlight check`.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> super::Exit {
    Err("`check` is not built yet".into())
}
