---
# Each team's API keys. While a list is empty, that team cannot call the endpoint.
# Encrypt this file before you commit a key: ansible-vault encrypt group_vars/ascend/vault.yml
vault_search_keys: []
vault_research_keys: []
