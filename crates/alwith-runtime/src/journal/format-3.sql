-- From format 2 to format 3, which keeps what unattended work needs.

-- Search.

-- Webhooks.
