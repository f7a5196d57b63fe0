//! A state's source: on the controller, on this machine or on the web.
