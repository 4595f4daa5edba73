//! `instance_check`.

use ccmsg_protocol::InstanceCheckResult;

use super::Local;
use crate::checks;

impl Local {
    /// Blocks.
    pub(super) fn check(&self) -> InstanceCheckResult {
        let homes = self.sessions.catalogue.homes().paths();
        let mut checks = checks::of_machine(homes, self.sessions.watcher.polling());
        checks.extend(checks::state(&[self.folder.join(""), self.folder.marks(), self.folder.join("cache")]));
        checks.extend(checks::workspaces(&self.live));
        let public_url = self.instance.public_url.as_ref();
        checks.extend(checks::address(self.instance.address, public_url));
        if let Some(certificate) = &self.certificate {
            checks.extend(certificate.checks(public_url));
        }
        checks.extend(self.notifier.checks());
        checks.extend(checks::mesh(self.instance.network(), self.instance.network_problem()));
        InstanceCheckResult { checks }
    }
}
