//! TLS from PEM files.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// `protocols` are those that a client may ask for by name.
pub fn acceptor(chain_file: &Path, key_file: &Path, protocols: &[&[u8]]) -> Result<TlsAcceptor> {
    let chain: Vec<_> = CertificateDer::pem_file_iter(chain_file)
        .and_then(Iterator::collect)
        .map_err(|error| anyhow!("cannot read the certificate in {chain_file:?}: {error}"))?;
    ensure!(
        !chain.is_empty(),
        "there is no PEM certificate in {chain_file:?}"
    );
    let key = PrivateKeyDer::from_pem_file(key_file)
        .map_err(|error| anyhow!("cannot read an unencrypted key in {key_file:?}: {error}"))?;
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds quickly"
    )]
    let provider = Arc::new(ring::default_provider());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .map_err(|error| anyhow!("cannot use {chain_file:?} with the key {key_file:?}: {error}"))?;
    config.alpn_protocols = protocols.iter().map(|name| name.to_vec()).collect();
    Ok(Arc::new(config).into())
}
