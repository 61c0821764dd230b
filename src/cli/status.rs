//! `board status`.

use clap::Args;

use super::context::{Context, Read};
use super::output::Output;
use crate::domain::error::Result;
use crate::{app, domain, report};

#[derive(Debug, Args)]
pub struct Status {}

impl Status {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let Read { policy, snapshot } = context.read_with_waits().await?;
        let status = match context.globals.from {
            Some(_) => domain::status::status(&policy, &snapshot, &[])?,
            None => app::status::status(&*context.client(None)?, &policy, &snapshot).await?,
        };
        Ok(context.answer(&status, |view| report::status::text(&status, view)))
    }
}
