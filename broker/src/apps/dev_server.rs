//! The one address that a proxy forwards to.

use std::{
    collections::HashSet,
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use ccmsg_protocol::{ErrorCode, WireError};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use url::{Host, Url};

/// The ports of the broker and of its proxies, to which nothing is forwarded.
#[derive(Clone)]
pub(super) struct OwnPorts(pub(super) Arc<Mutex<HashSet<u16>>>);

pub(super) struct DevServer {
    /// As the owner named it.
    pub(super) url: String,
    /// `host:port`, as the server expects to be called.
    pub(super) authority: String,
    pub(super) port: u16,
    pub(super) own_ports: OwnPorts,
    addresses: Vec<SocketAddr>,
}

impl OwnPorts {
    pub(super) fn new(broker: u16) -> Self {
        Self(Arc::new(Mutex::new(HashSet::from([broker]))))
    }

    fn contains(&self, port: u16) -> bool {
        self.0.lock().contains(&port)
    }
}

impl DevServer {
    /// No name is looked up, so none can lead off this machine.
    pub(super) fn parse(text: &str, own_ports: &OwnPorts) -> Result<Self, WireError> {
        let refused = |why: &str| ErrorCode::InvalidArgs.because(format!("the app's address {why}"));
        let url = Url::parse(text).ok().filter(|url| url.scheme() == "http" && url.username().is_empty());
        let url = url
            .filter(|url| url.password().is_none())
            .ok_or_else(|| refused("must be like http://localhost:5173"))?;
        let hosts: Vec<IpAddr> = match url.host() {
            // A server that listens on `localhost` takes one of the two.
            Some(Host::Domain("localhost")) => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
            Some(Host::Ipv4(address)) if address.is_loopback() => vec![address.into()],
            Some(Host::Ipv6(address)) if address.is_loopback() => vec![address.into()],
            _ => return Err(refused("must be on this machine: localhost, 127.0.0.1 or [::1]")),
        };
        let port = url.port().unwrap_or(80);
        if own_ports.contains(port) {
            return Err(refused("is ccmsg's own; give the dev server's"));
        }
        Ok(Self {
            url: text.to_owned(),
            authority: url.authority().to_owned(),
            port,
            own_ports: own_ports.clone(),
            addresses: hosts.into_iter().map(|host| SocketAddr::new(host, port)).collect(),
        })
    }

    pub(super) async fn connect(&self) -> io::Result<TcpStream> {
        // A proxy may have been given that port while the server was down.
        if self.own_ports.contains(self.port) {
            return Err(io::Error::other("its port is taken by ccmsg itself"));
        }
        let stream = TcpStream::connect(&self.addresses[..]).await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }
}
