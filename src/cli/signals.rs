//! Turns a request to stop into a token that a server watches.

use tokio_util::sync::CancellationToken;

use crate::domain::error::{Error, Result};

/// The first SIGINT or SIGTERM asks for a clean stop. A second ends the process, which is as safe
/// as any crash: the next pickup or heal completes what was begun.
pub(super) fn stop_on_signal() -> Result<CancellationToken> {
    let mut signals = Signals::new().map_err(|cause| {
        Error::failed("no_signals", format!("cannot listen for signals: {cause}"), "try again")
    })?;
    let stop = CancellationToken::new();
    let asked = stop.clone();
    tokio::spawn(async move {
        signals.next().await;
        asked.cancel();
        signals.next().await;
        std::process::exit(1);
    });
    Ok(stop)
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
