"""A throwaway RabbitMQ server."""

import os
import signal
import subprocess
from contextlib import suppress
from ipaddress import ip_address

import psutil
from kombu import Connection

from workshop.needs import program
from workshop.servers import HOST, Server, free_port


class RabbitMQ(Server):
    """With an epmd of its own. Left alone, Erlang starts one on every interface, for good."""

    PROGRAM = "rabbitmq-server"
    HOW_TO_GET_IT = "install RabbitMQ (conda-forge's rabbitmq-server) and put it on the PATH"
    STARTS_WITHIN_S = 300  # Erlang starts very slowly on a busy machine

    @property
    def url(self):
        return f"amqp://guest:guest@{HOST}:{self.port}//"

    def start(self):
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "LANG": "C.UTF-8",
            "ERL_EPMD_ADDRESS": HOST,
            "ERL_EPMD_PORT": str(free_port()),
            "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1 +sbwt none +sbwtdcpu none +sbwtdio none",
            "RABBITMQ_NODENAME": "sagashop@localhost",
            "RABBITMQ_NODE_IP_ADDRESS": HOST,
            "RABBITMQ_NODE_PORT": str(self.port),
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_LOGS": "-",
        }
        for name in (
            "CONF_ENV_FILE",
            "CONFIG_FILE",
            "ENABLED_PLUGINS_FILE",
            "MNESIA_BASE",
            "LOG_BASE",
        ):
            self.environment[f"RABBITMQ_{name}"] = str(self.folder / name.lower())
        self.epmd = self._spawn([program("epmd", self.HOW_TO_GET_IT)], stderr=subprocess.DEVNULL)
        super().start()

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def crash(self):
        self.signal(signal.SIGKILL)
        self.process.wait()
        self.epmd.kill()
        self.epmd.wait()

    def listens_on(self):
        script = psutil.Process(self.process.pid)
        family = [psutil.Process(self.epmd.pid), *script.children(recursive=True)]
        sockets = [each for process in family for each in process.net_connections()]
        return {ip_address(each.laddr.ip) for each in sockets if each.status == "LISTEN"}

    def _spawn(self, command, **options):
        return super()._spawn(command, env=self.environment, start_new_session=True, **options)

    def _command(self):
        return [str(self.program)]

    def _answers(self):
        with suppress(OSError), Connection(self.url) as connection:
            return bool(connection.connect())
