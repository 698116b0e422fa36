#!/bin/sh
# As in the official image: flags go to the server, and anything else is a command of its own.
case "${1:--}" in
    -*) exec nats-server "$@" ;;
    *) exec "$@" ;;
esac
