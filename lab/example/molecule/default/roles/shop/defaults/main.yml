---
shop_state: present
shop_cluster: in-cluster
shop_force: false
