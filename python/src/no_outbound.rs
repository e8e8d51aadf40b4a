//! `openadapt_flow.no_outbound`. A broken setting is a `ValueError`, and a refusal a `PermissionError`.

use oaf_outbound::{Error, Policy};
use pyo3::exceptions::{PyPermissionError, PyValueError};
use pyo3::prelude::*;
use std::collections::HashMap;

fn broken(why: Error) -> PyErr {
    PyValueError::new_err(why.0)
}

fn refused(why: Error) -> PyErr {
    PyPermissionError::new_err(why.0)
}

fn policy_of(variables: &HashMap<String, String>) -> PyResult<Policy> {
    Policy::from_variables(&|name| variables.get(name).cloned()).map_err(broken)
}

#[pyfunction]
fn outbound_switch(value: &str) -> PyResult<bool> {
    oaf_outbound::switch(oaf_outbound::MODE, value).map_err(broken)
}

#[pyfunction]
fn outbound_is_on() -> bool {
    oaf_outbound::is_on()
}

#[pyfunction]
fn outbound_enforce(variables: HashMap<String, String>) -> PyResult<()> {
    oaf_outbound::enforce(policy_of(&variables)?).map(drop).map_err(broken)
}

#[pyfunction]
fn outbound_networks(variables: HashMap<String, String>) -> PyResult<Vec<String>> {
    Ok(policy_of(&variables)?.networks().map(|network| network.to_string()).collect())
}

#[pyfunction]
fn outbound_allows(variables: HashMap<String, String>, host: &str) -> PyResult<bool> {
    Ok(policy_of(&variables)?.find(host).is_some())
}

#[pyfunction]
fn outbound_resolve(host: &str, port: u16) -> PyResult<Option<Vec<String>>> {
    let found = oaf_outbound::resolve(host, port).map_err(refused)?;
    Ok(found.map(|found| found.iter().map(|address| address.ip().to_string()).collect()))
}

#[pyfunction]
fn outbound_check(event: &str, host: &str, port: Option<u16>) -> PyResult<()> {
    let policy = oaf_outbound::policy().map_err(refused)?;
    policy.map_or(Ok(()), |policy| policy.check_system_call(event, host, port)).map_err(refused)
}

#[pyfunction]
fn outbound_refusals() -> u64 {
    oaf_outbound::refusal_count()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(outbound_switch, module)?)?;
    module.add_function(wrap_pyfunction!(outbound_is_on, module)?)?;
    module.add_function(wrap_pyfunction!(outbound_enforce, module)?)?;
    module.add_function(wrap_pyfunction!(outbound_networks, module)?)?;
    module.add_function(wrap_pyfunction!(outbound_allows, module)?)?;
    module.add_function(wrap_pyfunction!(outbound_resolve, module)?)?;
    module.add_function(wrap_pyfunction!(outbound_check, module)?)?;
    module.add_function(wrap_pyfunction!(outbound_refusals, module)?)
}
