# The software that the lab runs, as Debian packages it. Each pod's command picks one program.
ARG DEBIAN_IMAGE=debian:trixie-slim

FROM ${DEBIAN_IMAGE} AS lab
RUN mkdir -p /usr/share/man/man1 \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        gunicorn python3-httpbin tomcat10 tomcat10-examples nginx redis-server \
    && apt-get clean
# Every program serves on 8080, where the measuring sidecar expects it.
RUN echo 'server { listen 8080; root /var/www/html; index index.nginx-debian.html; }' >/etc/nginx/sites-available/default
ENV CATALINA_HOME=/usr/share/tomcat10 CATALINA_BASE=/var/lib/tomcat10 CATALINA_TMPDIR=/tmp
