//! How strong a source is, and the digest that ties a baseline to the config that it was read with.

use oaf_model::canon;
use oaf_model::source::{SourceConfig, SourceKind, WITHHELD};
use serde_json::{Value, json};

/// 1 is an independent system, 2 an independent session. Several sources are as weak as the weakest.
pub fn tier(config: &SourceConfig) -> u8 {
    match config.kind.normal() {
        SourceKind::None => 4,
        SourceKind::UiReadback => 2,
        SourceKind::Surfaces => config.surfaces.values().map(tier).max().unwrap_or(4),
        // Only the plugin itself can say that it is stronger.
        SourceKind::Other(_) => 4,
        _ => 1,
    }
}

/// The `openadapt.effect-verifier-identity/v1` digest, which names the reference's class for the kind.
pub fn verifier_identity(config: &SourceConfig) -> String {
    let kind = config.kind.normal();
    let (class, version, substrate) = match &kind {
        SourceKind::Sql => ("sql.SqlRecordVerifier", None, "sql"),
        SourceKind::Rest => ("rest.RestRecordVerifier", None, "rest"),
        SourceKind::Fhir => ("fhir.FhirEffectVerifier", None, "fhir"),
        SourceKind::Graphql => ("graphql.GraphQLRecordVerifier", None, "graphql"),
        SourceKind::File => ("file_arrival.FileArrivalVerifier", None, "file"),
        SourceKind::Document => ("document_arrival.DocumentArrivalVerifier", None, "document"),
        SourceKind::DocumentHash => ("document_hash.DocumentHashVerifier", None, "fs"),
        SourceKind::Email => ("email_delivery.MaildirDeliveryVerifier", None, "email"),
        SourceKind::Surfaces => ("surfaces.SurfaceRoutedVerifier", None, "surfaces"),
        SourceKind::UiReadback => ("ui_readback.SeparateSessionReadbackVerifier", Some("1"), "ui-readback"),
        other => (other.as_str(), None, other.as_str()),
    };
    plugin_identity(config, &format!("openadapt_flow.runtime.effects.{class}"), version, substrate)
}

/// The same digest for a verifier whose class, `adapter_version` and substrate only its host knows.
pub fn plugin_identity(config: &SourceConfig, class: &str, version: Option<&str>, substrate: &str) -> String {
    let mut keys = with_defaults(config, true);
    mask(&mut keys);
    let preimage = json!({
        "schema": "openadapt.effect-verifier-identity/v1",
        "implementation": class,
        "implementation_version": version,
        "substrate": substrate,
        "config": keys,
    });
    format!("sha256:{}", canon::sha256(canon::ascii(&preimage)))
}

/// The keys that the digest covers even when they are not set.
pub(crate) fn defaults() -> Value {
    let mut keys = json!({
        "candidates": [], "evidence_redact_fields": [], "poll_interval_s": 0.2, "timeout_s": 5.0,
        "readback_min_ratio": 0.9, "verify_tls": true, "records_key": "records", "records_path": "/api/db",
        "resource_type": "Observation", "graphql_records_path": "data", "document_format": "json",
        "file_min_size": 1, "file_pattern": "*", "glob": "*", "mail_pattern": "*.eml",
    });
    let empty = "document_field_paths graphql_variables path_params search_param_exprs search_params \
                 sql_connect_args sql_query_params";
    let null = "access_token access_token_env auth base_url document_text_pattern evidence_keep_fields \
                field_paths file_content_probe file_mtime_window_s graphql_freshness_field \
                graphql_freshness_window_s graphql_query readback_region root sql_driver sql_password_env \
                sql_query sqlite_database";
    empty.split(' ').for_each(|key| keys[key] = json!({}));
    null.split(' ').for_each(|key| keys[key] = Value::Null);
    keys
}

fn with_defaults(config: &SourceConfig, is_outermost: bool) -> Value {
    let mut keys = defaults();
    if !is_outermost {
        ["fresh_session", "smart_backend", "ui_readback"].iter().for_each(|key| keys[key] = Value::Null);
    }
    if let Value::Object(set) = json!(config) {
        // These two change neither what is read nor from where, and the reference ignores them.
        let covered = set.into_iter().filter(|(key, _)| key != "settle_s" && key != "ca_file");
        covered.for_each(|(key, value)| keys[key] = value);
    }
    keys["sql_connect_args"] = json!(config.sql_connect_args.0);
    if let Some(auth) = keys["auth"].as_object_mut() {
        for key in ["bearer_env", "basic_env", "header", "value_env"] {
            auth.entry(key).or_insert(Value::Null);
        }
    }
    if let Some(section) =
        keys.get_mut("ui_readback").and_then(Value::as_object_mut).filter(|_| !is_outermost)
    {
        section.entry("reference").or_insert(Value::Null);
    }
    for (name, surface) in &config.surfaces {
        keys["surfaces"][name] = with_defaults(surface, false);
    }
    keys
}

fn mask(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(mask),
        Value::Object(members) => {
            for (key, member) in members {
                let key = key.to_lowercase();
                let is_secret =
                    ["credential", "password", "secret", "token"].iter().any(|word| key.contains(word));
                if is_secret && !key.ends_with("_env") { *member = WITHHELD.into() } else { mask(member) }
            }
        }
        _ => {}
    }
}
