//! Toolkits give a table's rows and cells many roles. Their places in it say what they are.

use crate::element::{Element, Role};

pub fn shape_rows<Handle>(table: &mut Element<Handle>) {
    for mut child in std::mem::take(&mut table.children) {
        let holds_rows = child.children.iter().any(|inner| inner.role == Role::Row);
        match child.role {
            Role::Group if holds_rows => {
                shape_rows(&mut child);
                table.children.append(&mut child.children);
                continue;
            }
            Role::Group | Role::ListItem | Role::Row if !child.children.is_empty() => {
                child.role = Role::Row;
                child.children.iter_mut().for_each(make_cell);
            }
            Role::ListItem | Role::Row => make_cell(&mut child),
            _ => {}
        }
        table.children.push(child);
    }
    // AppKit lists the headings last.
    table.children.sort_by_key(|row| !row.children.iter().any(|cell| cell.role == Role::ColumnHeader));
}

fn make_cell<Handle>(cell: &mut Element<Handle>) {
    if matches!(cell.role, Role::Group | Role::Label | Role::ListItem | Role::Row | Role::TextField)
        && !cell.password
    {
        cell.role = Role::Cell;
    }
}
