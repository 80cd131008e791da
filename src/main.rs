/// It keeps blocks of one size together, so the small parts of all streams share few pages. That takes about 5% off the
/// CPU per chunk. Its huge pages are off, since they make a stream's untouched buffers resident.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    firstlight::run()
}
