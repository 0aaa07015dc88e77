---
ascend_endpoint:
  teams:
    search:
      keys: "{{ vault_search_keys }}"
