"""Why a model flags: importance, proxies for the group, causal effects and reasons for each row."""
