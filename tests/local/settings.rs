//! System settings and deploys that can be tried in a scratch folder.
