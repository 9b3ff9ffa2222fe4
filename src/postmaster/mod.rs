//! Steps and requests.
