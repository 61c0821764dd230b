//! Git refs as a compare-and-swap store.
//!
//! Outside `refs/heads/`, GraphQL shows no refs and REST's update checks nothing. So refs are read
//! only through REST, and changed only through `updateRefs` with the value that they must have.

use http::StatusCode;
use serde::Deserialize;
use url::Url;

use super::Client;
use super::document::Call;
use super::fault::{self, CONTENTS, Fault, Retry};
use super::operations::{SwapRefs, swap_refs};
use super::patience::Patience;
use super::transport::Reply;
use crate::app::ports::Swap;
use crate::domain::error::ErrorKind;
use crate::domain::snapshot::{Record, Repo, Sha};

/// Stands for a ref that does not exist.
const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

/// A ref, before its commit has been read.
#[derive(Deserialize)]
pub struct Pointer {
    #[serde(rename = "ref")]
    pub name: String,
    pub object: Target,
}

#[derive(Deserialize)]
pub struct Target {
    pub sha: Sha,
    #[serde(rename = "type")]
    pub kind: String,
}

/// A successful reply about a repository's git data. GitHub answers 404 to a token without access.
pub fn permitted(reply: Reply, repo: &str) -> Result<Reply, Fault> {
    let (status, said) = (reply.status, format!("the git data of {repo}"));
    reply.success().map_err(|fault| match status {
        StatusCode::NOT_FOUND => fault::forbidden(&said, CONTENTS),
        _ if fault.error.code == "forbidden" => {
            let mut fault = fault;
            fault.error.message += &format!(" ({said})");
            fault.error.hint = CONTENTS.to_owned();
            fault
        }
        _ => fault,
    })
}

impl Client {
    /// The REST URL of `path` under a repository's git data.
    pub(super) fn git_route(&self, repo: &str, path: &str) -> Url {
        let segments = ["repos"].into_iter().chain(repo.split('/')).chain(["git"]);
        self.transport.endpoint.route(segments.chain(path.split('/')))
    }

    pub(super) async fn read_records(
        &self,
        repo: &Repo,
        prefix: &str,
    ) -> Result<Vec<Record>, Fault> {
        self.with_messages(repo, &self.pointers(&repo.name, prefix).await?).await
    }

    /// One ref. It is taken from a listing, because the route for a single ref gives the same 404
    /// for a free item and for a token that may not look.
    pub(super) async fn pointer(&self, repo: &str, name: &str) -> Result<Option<Pointer>, Fault> {
        Ok(self.pointers(repo, name).await?.into_iter().find(|pointer| pointer.name == name))
    }

    async fn pointers(&self, repo: &str, prefix: &str) -> Result<Vec<Pointer>, Fault> {
        let path = format!("matching-refs/{}", prefix.strip_prefix("refs/").unwrap_or(prefix));
        let mut url = self.git_route(repo, &path);
        let mut all: Vec<Pointer> = Vec::new();
        for next in 2.. {
            let page = self.persist(|| async {
                let reply = self.send(&url, None).await?;
                // A repository with no branch has no refs.
                if reply.status == StatusCode::CONFLICT {
                    return Ok((Vec::new(), false));
                }
                let reply = permitted(reply, repo)?;
                let more = reply.header("link").is_some_and(|link| link.contains("rel=\"next\""));
                Ok((reply.json::<Vec<Pointer>>()?, more))
            });
            let (page, more) = page.await?;
            let last = |refs: &[Pointer]| refs.last().map(|pointer| pointer.name.clone());
            if more && (page.is_empty() || last(&page) == last(&all)) {
                return Err(fault::partial("the rest of the refs"));
            }
            all.extend(page);
            if !more {
                break;
            }
            url.set_query(Some(&format!("page={next}")));
        }
        all.retain(|pointer| pointer.name.starts_with(prefix));
        Ok(all)
    }

    /// GitHub reports a lost race in the words of a server fault, and a reply can be lost after a
    /// win, so the refs decide. Sending the same swap again is safe: its precondition holds once.
    pub(super) async fn swap_refs(&self, repo: &Repo, swaps: &[Swap]) -> Result<bool, Fault> {
        if swaps.is_empty() {
            return Ok(true);
        }
        let oid = |sha: &Option<Sha>| sha.as_ref().map_or(NO_COMMIT, |sha| &sha.0).to_owned();
        let update = |swap: &Swap| swap_refs::RefUpdate {
            name: swap.name.clone(),
            before_oid: Some(oid(&swap.before)),
            after_oid: oid(&swap.after),
            // Lease commits have no parents, so no move is a fast-forward.
            force: Some(true),
        };
        let updates = swaps.iter().map(update).collect();
        let variables = swap_refs::Variables { repo: self.repo_id(repo).await?, updates };
        let call = Call::new::<SwapRefs>(variables);
        let mut patience = Patience::new(self);
        loop {
            let fault = match self.mutate(call.clone()).await {
                Ok(_) => return Ok(true),
                Err(fault) if fault.error.kind == ErrorKind::Denied => return Err(fault),
                Err(fault) => fault,
            };
            // A request that is turned away by a limit is not run, and reading would only add to it.
            let limited = matches!(fault.retry, Retry::After(_));
            if limited {
                patience.bear(fault.clone()).await?;
            }
            let now = self.pointers(&repo.name, common_prefix(swaps)).await?;
            let value = |swap: &Swap| {
                now.iter().find(|pointer| pointer.name == swap.name).map(|it| &it.object.sha)
            };
            if swaps.iter().all(|swap| value(swap) == swap.after.as_ref()) {
                return Ok(true);
            }
            if swaps.iter().any(|swap| value(swap) != swap.before.as_ref()) {
                return Ok(false);
            }
            if !limited {
                patience.bear(fault).await?;
            }
        }
    }
}

/// One listing under this prefix shows all of the refs at one moment.
fn common_prefix(swaps: &[Swap]) -> &str {
    let mut prefix = swaps.first().map_or("", |swap| swap.name.as_str());
    while !swaps.iter().all(|swap| swap.name.starts_with(prefix)) {
        prefix = &prefix[..prefix.floor_char_boundary(prefix.len() - 1)];
    }
    prefix
}
