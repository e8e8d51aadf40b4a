//! What a GraphQL document asks for, as fields of the request that carries it.

use graphql_parser::query::{Definition, OperationDefinition, Selection, Value as Argument, parse_query};
use serde_json::Value;

/// The member of a document's field that holds `query`, or `mutation` and the fields that it calls.
pub(super) const OPERATION: &str = "(operation)";
pub(super) const QUERY: &str = "query";

/// Lists the operation that will run, and the arguments that are written into a mutation's text.
/// Adds nothing for a text that is no document, or whose operation is not certain.
pub(super) fn describe<'t>(
    field: &str,
    text: &'t str,
    chosen: Option<&str>,
    fields: &mut Vec<(String, Value)>,
) {
    let Ok(document) = parse_query::<&str>(text) else { return };
    let mut operations = document.definitions.iter().filter_map(|definition| match definition {
        Definition::Operation(operation) => Some(operation),
        Definition::Fragment(_) => None,
    });
    let is_chosen = |operation: &&OperationDefinition<'t, &'t str>| {
        let name = match operation {
            OperationDefinition::SelectionSet(_) => None,
            OperationDefinition::Query(query) => query.name,
            OperationDefinition::Mutation(mutation) => mutation.name,
            OperationDefinition::Subscription(subscription) => subscription.name,
        };
        name.is_none() || chosen.is_none_or(|chosen| name == Some(chosen))
    };
    let (Some(operation), None) = (operations.find(is_chosen), operations.find(is_chosen)) else { return };
    let OperationDefinition::Mutation(mutation) = operation else {
        return fields.push((format!("{field}.{OPERATION}"), Value::from(QUERY)));
    };
    let (mut called, mut arguments) = (vec!["mutation"], Vec::new());
    for selection in &mutation.selection_set.items {
        // A fragment could hide any call.
        let Selection::Field(call) = selection else { return };
        called.extend(Some(call.name).filter(|name| *name != "__typename"));
        for (name, argument) in &call.arguments {
            literals(format!("{field}.{}.{name}", call.name), argument, &mut arguments);
        }
    }
    fields.push((format!("{field}.{OPERATION}"), Value::from(called.join(" "))));
    fields.extend(arguments);
}

fn literals<'a>(name: String, argument: &Argument<'a, &'a str>, fields: &mut Vec<(String, Value)>) {
    let value = match argument {
        Argument::Variable(_) => return,
        Argument::Int(number) => Value::from(number.as_i64()),
        Argument::Float(number) => Value::from(*number),
        Argument::String(text) => Value::from(text.as_str()),
        Argument::Enum(word) => Value::from(*word),
        Argument::Boolean(flag) => Value::from(*flag),
        Argument::Null => Value::Null,
        Argument::List(items) => {
            return items
                .iter()
                .enumerate()
                .for_each(|(at, item)| literals(format!("{name}.{at}"), item, fields));
        }
        Argument::Object(members) => {
            return members
                .iter()
                .for_each(|(key, member)| literals(format!("{name}.{key}"), member, fields));
        }
    };
    fields.push((name, value));
}
