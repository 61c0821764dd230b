//! A process tree on Windows. Nothing ends it if `board` itself is killed.

use std::io;
use std::path::Path;
use std::process::Stdio;

use tokio::process::{Child, Command};

pub struct Guard;

pub struct Group;

impl Guard {
    pub fn post(_: &mut Command) -> io::Result<Self> {
        Ok(Self)
    }

    pub fn over(self, _: &Child) -> Group {
        Group
    }
}

impl Group {
    /// The tree can be found only while its root lives.
    pub async fn stop(&mut self, root: &mut Child) {
        if let Some(id) = root.id() {
            let mut kill = Command::new("taskkill");
            kill.args(["/T", "/F", "/PID", &id.to_string()]);
            kill.stdout(Stdio::null()).stderr(Stdio::null()).status().await.ok();
        }
    }
}

/// Windows searches in its own way, so only starting the program tells.
pub fn may_start(_: &Path) -> bool {
    true
}

/// Listens from now on, and resolves with the name of the first signal to stop.
pub fn interrupt() -> io::Result<impl Future<Output = &'static str>> {
    let mut pressed = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        pressed.recv().await;
        "Ctrl-C"
    })
}
