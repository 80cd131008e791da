//! `firstlight bench`.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> super::Exit {
    Err("`bench` is not built yet".into())
}
