//! Ops about the broker itself.

use ccmsg_protocol::{
    HelloResult, InstancePingResult, InstanceShutdownArgs, InstanceShutdownResult, NetworkState,
    PROTOCOL_VERSION, WireError,
};

use super::Call;
use crate::{
    access::Caller,
    broker::{Broker, CAPABILITIES, VERSION},
    mesh::Mesh,
};

/// The reply to `hello`.
pub(crate) fn introduce(broker: &Broker) -> HelloResult {
    HelloResult {
        protocol_version: PROTOCOL_VERSION,
        instance: broker.instance.clone(),
        instances: broker.instances(),
        capabilities: CAPABILITIES.to_vec(),
        version: VERSION.to_owned(),
        started_at: broker.started_at,
    }
}

pub(super) fn instance_ping(broker: &Broker, caller: &Caller) -> InstancePingResult {
    let homes = broker.homes.paths().iter().filter(|_| caller.grant.is_none());
    InstancePingResult {
        instance: broker.instance.clone(),
        version: VERSION.to_owned(),
        pid: std::process::id().into(),
        started_at: broker.started_at,
        clients: broker.connections.len() as u64,
        http: vec![broker.address.to_string()],
        network: broker.mesh.as_ref().map_or(NetworkState::Off, Mesh::network),
        config_dirs: homes.map(|home| home.to_string_lossy().into_owned()).collect(),
        tasks: Some(tokio::runtime::Handle::current().metrics().num_alive_tasks() as u64),
        polling: Some(broker.watcher.is_polling()),
    }
}

/// The reply still leaves, since a stop first waits for the requests in flight.
pub(super) fn instance_shutdown(
    call: &Call<'_>,
    _: InstanceShutdownArgs,
) -> Result<InstanceShutdownResult, WireError> {
    call.broker.stopping.cancel();
    Ok(InstanceShutdownResult {})
}
