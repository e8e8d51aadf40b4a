//! Reads parameters from a PDF, a fax or a mail, and says where each came from.
