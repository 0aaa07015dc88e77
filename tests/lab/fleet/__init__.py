"""The machinery of the lab: namespaces, disks, images and faults."""
