//! `firstlight demo`.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> super::Exit {
    Err("`demo` is not built yet".into())
}
