"""The gateway hosts of the simulated fleet."""

from dataclasses import dataclass, field

from ansible_collections.npufleet.ascend.plugins.module_utils._formats import ENDPOINT

from .hosts_in_memory import NO_GATEWAY, SERVING

# Among the proxies, this stands before the name of a service's part of the endpoint.
AT_ENDPOINT = "endpoint/"


class OrderFails(Exception):
    pass


@dataclass
class Proxy:
    """A service's gateway, the endpoint's own settings, or a service's part of the endpoint."""

    settings: dict
    routes: dict = field(default_factory=dict)
    # The files from the controller, with the digests of the clients' keys.
    files: dict = field(default_factory=dict)
    # The engines' keys that it keeps, the wanted key first.
    keys: list = field(default_factory=list)
    # By route, the key that it sends; and by the name of a replica that has left the rotation, the key that it took.
    sent: dict = field(default_factory=dict)
    resting: dict = field(default_factory=dict)
    # Of a service that was renamed: the service whose gateway has taken over its port and its replicas.
    holder: str = None
    # By route, when it was taken out.
    drained_at: dict = field(default_factory=dict)

    def drop(self, key):
        if self.routes.pop(key, None):
            self.resting[key.split()[0]] = self.sent.pop(key)

    def keys_in_use(self, is_settled):
        needed = [*self.sent.values(), *([] if is_settled else self.resting.values())]
        return [*self.keys[:1], *(key for key in self.keys[1:] if key in needed)]


class SimulatedGateways:
    """A part of `SimulatedFleet`, which has the state and the replicas."""

    def routes(self, gateway, service):
        places = ((gateway, service), (gateway, AT_ENDPOINT + service))
        return {key: route for at in places if at in self.proxies for key, route in self.proxies[at].routes.items()}

    def _access(self, host, order):
        """Closed ports are only noted: every gateway gets through."""
        closed = {**self.closed.get(host, {}), **order.get("close", {})}
        self.closed[host] = {
            service: {**closing, "is_settled": closing["is_settled"] or service in order.get("settle", ())}
            for service, closing in closed.items()
            if closing
        }
        for name in order.get("keys", ()):
            proxy, files = self.proxies[host, name], self.secrets[host]["gateways"][name]["files"]
            proxy.files = {**proxy.files, "teams.tsv": files["teams.tsv"]}
        return {"unreached": [], "problem": ""}

    def _gateways(self, host, questions):
        reports, parts = (dict.fromkeys(questions[key], NO_GATEWAY) for key in ("wanted", "at_endpoint"))
        here = {name: proxy for (at, name), proxy in self.proxies.items() if at == host}
        here = dict(sorted(here.items(), key=lambda entry: entry[1].holder is not None))
        for name, proxy in here.items():
            service = name.removeprefix(AT_ENDPOINT)
            is_wanted = service in questions["wanted" if name == service else "at_endpoint"]
            wanted = questions["wanted"].get(name if name == service else ENDPOINT, proxy.settings)
            is_current = wanted == proxy.settings and proxy.keys == proxy.keys_in_use(is_settled=True)
            files, keys = self._wanted_secrets(host, name) if is_wanted else (proxy.files, proxy.keys[:1])
            is_current = is_current and (files, keys) == (proxy.files, proxy.keys[:1])
            (reports if name == service else parts)[service] = {
                **NO_GATEWAY,
                "exists": True,
                "settings": proxy.settings,
                "routes": proxy.routes,
                "failing": [key for key, route in proxy.routes.items() if not self._is_usable({"route": route})],
                "is_current": is_current,
                "differences": [] if files.get("teams.tsv") == proxy.files.get("teams.tsv") else ["keys"],
                "verdict": dict(SERVING),
            }
        ports = sorted({proxy.settings["port"] for proxy in here.values()})
        whole = {"listening_ports": ports, "newer_formats": [], "firewall": None, "old_docker": None}
        whole.update(addresses=[], floating=None)
        return {**whole, "gateways": reports, "at_endpoint": parts, "locks": self._locks(host)}

    def _wanted_secrets(self, host, name):
        """The files of a proxy, and the engines' key if it has engines."""
        service = name.removeprefix(AT_ENDPOINT)
        given = self.secrets[host]["gateways"][name if name == service else ENDPOINT]
        keys = [] if name == ENDPOINT else [given["services"][service]["variants"][0]["key"]]
        return given["files"] if name == service else {}, keys

    def _to_gateway(self, host, order, step, earlier):
        if "failed" in earlier:  # All orders of a service go into one reload.
            raise OrderFails("HAProxy refuses it")
        service = order["service"]
        places = [(host, service), (host, AT_ENDPOINT + service)]
        if order["action"] == "configure":
            return self._configure(places[order["at_endpoint"]], order)
        if order["action"] == "retire":
            self.proxies.pop(places[order["at_endpoint"]], None)
            for place in [] if order["at_endpoint"] else self._held_by(host, service):
                del self.proxies[place]
            return None
        proxies = [self.proxies[place] for place in places if place in self.proxies]
        if not proxies:
            raise OrderFails("there is no gateway")
        return next(filter(None, [self._to_rotation(proxy, order, step) for proxy in proxies]), None)

    def _held_by(self, host, service):
        return [place for place, proxy in self.proxies.items() if place[0] == host and proxy.holder == service]

    def _configure(self, place, order):
        (host, name), change = place, order["change"]
        if (host, order["takes_over"]) in self.proxies and place not in self.proxies:
            for old in [(host, order["takes_over"]), *self._held_by(host, order["takes_over"])]:
                self.proxies[old].holder = name
        if change["settings"]:
            others = (proxy for (at, other), proxy in self.proxies.items() if at == host and other != name)
            is_taken = any(
                other.settings["port"] == change["settings"]["port"] and not other.holder for other in others
            )
            if is_taken and not order["at_endpoint"] and name != ENDPOINT:
                raise OrderFails("something already listens on the gateway's port")
            proxy = self.proxies.setdefault(place, Proxy(change["settings"]))
            proxy.settings, (proxy.files, keys) = change["settings"], self._wanted_secrets(host, name)
            proxy.keys = [*keys, *(key for key in proxy.keys if key not in keys)]
        elif place not in self.proxies:
            raise OrderFails("there is no gateway")
        proxy = self.proxies[place]
        for key in change["drop"]:
            proxy.drop(key)
        for route in (*proxy.routes.values(), *change["add"]):
            self._add_route(proxy, route)
        proxy.keys, proxy.resting = proxy.keys_in_use(is_settled=True), {}

    def _add_route(self, proxy, route):
        """A proxy has each name once. It asks the replica which of the keys that it keeps is the right key."""
        name = route["key"].split()[0]
        for key in [key for key in proxy.routes if key.split()[0] == name and key != route["key"]]:
            proxy.drop(key)
        leader = self.containers.get((route["hosts"][0], name))
        is_known = leader and self.serves(leader.identity) and leader.key in proxy.keys
        proxy.sent[route["key"]] = leader.key if is_known else proxy.sent.get(route["key"], proxy.keys[0])
        proxy.routes[route["key"]] = route
        proxy.resting.pop(name, None)

    def _to_rotation(self, proxy, order, step):
        action, state = order["action"], None
        admissions = (o for o in step["orders"] if o["action"] == "admit" and o["service"] == order["service"])
        if action != "take out if dead" and not all(map(self._is_usable, [order] if action == "admit" else admissions)):
            return "doubtful"
        if action == "admit":
            for key in order["displaces"]:
                proxy.drop(key)
            self._add_route(proxy, order["route"])
        elif action == "take out" or not self._is_usable(order):
            key = order["route"]["key"]
            if key in proxy.routes:
                proxy.drained_at[key] = self.now
            proxy.drop(key)
            state = "waiting" if key in self.finishing(proxy) else None
        proxy.keys = proxy.keys_in_use(is_settled=False)
        return state

    def finishing(self, proxy):
        """The keys of the routes that were taken out, and still have requests."""
        return [key for key, since in proxy.drained_at.items() if self.now < since + self.request_seconds]

    def _is_usable(self, order):
        leader = self.containers.get((order["route"]["hosts"][0], order["route"]["key"].split()[0]))
        is_meant = leader and order.get("generation") in (None, leader.identity["generation"])
        return bool(is_meant and self.serves(leader.identity))
