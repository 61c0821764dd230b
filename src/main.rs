//! The `board` command.

fn main() -> anyhow::Result<std::process::ExitCode> {
    trueboard::run_command_line()
}
