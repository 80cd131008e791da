fn main() -> std::process::ExitCode {
    firstlight::run()
}
