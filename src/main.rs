fn main() -> std::process::ExitCode {
    oncue::run()
}
