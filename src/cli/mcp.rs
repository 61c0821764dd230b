//! `board mcp`, and what it shares with `board serve`.

use std::sync::Arc;

use clap::Args;

use super::context::{Context, Read};
use super::item::acknowledge;
use super::output::Output;
use super::signals::stop_on_signal;
use crate::app::ports::Reading;
use crate::app::session::Session;
use crate::domain::error::{Error, Result};
use crate::domain::funnel::Query;
use crate::github::Client;
use crate::service::{Identity, Mirror, Service};
use crate::{config, mcp};

#[derive(Debug, Args)]
pub struct Mcp {}

impl Mcp {
    pub async fn run(self, context: &Context) -> Result<Output> {
        if context.globals.from.as_ref().is_some_and(|file| file.as_os_str() == "-") {
            let message = "MCP speaks on standard input, so the board cannot come from there";
            return Err(Error::invalid(
                "usage",
                message,
                "save it to a file, and pass --from FILE",
            ));
        }
        let identity =
            Identity { caller: context.caller()?, bound: false, on_move: Some(acknowledge) };
        let (service, _) = open(context).await?;
        let stop = stop_on_signal()?;
        let served = stop.run_until_cancelled(mcp::on_stdio(Arc::clone(&service), identity)).await;
        service.drain().await;
        served.unwrap_or(Ok(())).map(|()| Output::default())
    }
}

/// The operations on the board that the flags name. On a saved board, or with a policy that had
/// to be inferred, those that write answer with what the command line would say.
pub(super) async fn open(context: &Context) -> Result<(Arc<Service>, Option<Arc<Client>>)> {
    let session = match sandbox_session(context).await? {
        Some(session) => Ok(session),
        None => context.session(),
    };
    let policy = match &session {
        Ok(session) => Arc::clone(&session.policy),
        Err(_) => {
            let Read { policy, snapshot } = context.read(&Query::default()).await?;
            if context.globals.from.is_some() {
                let refusal = context.client(None).err().map_or(session, Err);
                return Ok((
                    Service::new(Arc::new(policy), Mirror::saved(snapshot), refusal),
                    None,
                ));
            }
            Arc::new(policy)
        }
    };
    let client = context.client(Some(&policy))?;
    let mirror = Mirror::live(Arc::clone(&client) as _, Arc::clone(&policy));
    Ok((Service::new(policy, mirror, session), Some(client)))
}

/// The sandbox can be served with no policy file, if the default policy fits what it holds.
async fn sandbox_session(context: &Context) -> Result<Option<Session>> {
    if !context.globals.sandbox || context.policy()?.is_some() {
        return Ok(None);
    }
    let policy = config::default()?;
    if policy.check_fit(&context.snapshot(None, Reading::default()).await?).is_err() {
        return Ok(None);
    }
    context.note("There is no transitions.toml, so the sandbox runs on the default policy.");
    let (client, journal) = (context.client(None)?, Arc::new(context.journal(None)?));
    let mut session = Session::new(client, Arc::new(policy), journal, fastrand::u64(..));
    session.dry_run = context.globals.dry_run;
    Ok(Some(session))
}
