//! `firstlight demo`.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use crate::config::{self, ListenFlags};
use crate::demo::{self, BROWNOUT, CHAT, MODELS, REGIONS, Regions};
use crate::export;
use crate::server::{Options, Server};

#[derive(clap::Args)]
#[command(mut_arg("data_dir", |flag| flag.help("Where the simulated history is kept [default: a new temporary directory]")))]
pub struct Args {
    #[command(flatten)]
    listen: ListenFlags,
}

pub fn run(Args { listen }: Args) -> super::Exit {
    export::init_logging();
    let regions = Regions::start()?;
    let data_dir = demo::prepare_data_dir(listen.data_dir.as_deref())?;
    let listen = ListenFlags { data_dir: Some(data_dir.clone()), ..listen };
    let config = regions.config()?;
    config::closed_page_warning(&config, &listen).into_iter().for_each(|warning| tracing::warn!("{warning}"));
    let options = Options { listen, request_log: None, workers: None, terminal: false, simulated: true };
    let server = Server::start(config, options).inspect_err(|_| export::flush_logs())?;
    demo::start_traffic(&format!("http://{}", server.listen_addr()))?;
    // A closed standard output is no reason to stop.
    std::io::stdout().write_all(banner(&server, &data_dir).as_bytes()).ok();
    server.run_until_signal(|| regions.config());
    Ok(ExitCode::SUCCESS)
}

fn banner(server: &Server, data_dir: &Path) -> String {
    let regions = REGIONS.map(|region| format!("{} +{} ms", region.name, region.distance.as_millis())).join(", ");
    let models = MODELS.map(|(model, ..)| model.name).join(", ");
    let (fastest, begins, lasts) = (REGIONS[0].name, BROWNOUT.begins.as_secs(), BROWNOUT.lasts.as_secs());
    let (admin, base_url, chat) = (server.admin_addr(), server.base_url(), CHAT.name);
    let program = quoted(&std::env::args_os().next().unwrap_or("firstlight".into()).to_string_lossy());
    let data_dir = quoted(&std::path::absolute(data_dir).as_deref().unwrap_or(data_dir).to_string_lossy());
    format!(
        r#"firstlight demo: the real proxy in front of simulated providers. All figures are simulated.

  live page  http://{admin}/
  regions    {regions}
  models     {models}

In {begins} s, {fastest} browns out for {lasts} s. Watch the traffic move away and come back.

Send a request of your own:
  curl -N {base_url}/chat/completions -H 'Content-Type: application/json' -d '{{"model":"{chat}","stream":true,"messages":[{{"role":"user","content":"Hello"}}]}}'

See the latency matrix, now or after stopping. After a minute, add `--for voice`, `chat` or `batch` for a ranking:
  {program} report --data-dir {data_dir}

Ctrl-C stops the demo.
"#
    )
}

/// As one word for a shell.
fn quoted(word: &str) -> String {
    if word.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter)) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
