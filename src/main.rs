//! The `board` command.

fn main() -> std::process::ExitCode {
    trueboard::run_command_line()
}
