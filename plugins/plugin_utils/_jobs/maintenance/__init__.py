"""The stages of maintain.yml and driver.yml.

    survey --> prepare --> +--> choose hosts --> note --> empty --> the operator's tasks --> check --> restore --+
                           +-----------------------------------------------------------------------------------+

To empty and to restore are both deploys: one with the hosts wanted empty, and one with the inventory as it is. So they
move, drain, verify and go back as every deploy does. Each host keeps a note of how far it has come.
"""
