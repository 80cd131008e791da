//! Simulated regions and their traffic.

mod data_dir;
mod regions;
mod traffic;

pub use data_dir::{is_simulated, prepare_data_dir};
pub use regions::{BROWNOUT, CHAT, MODELS, REGIONS, Regions};
pub use traffic::start_traffic;
