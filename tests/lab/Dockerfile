# The software that the lab runs, as Debian packages it. Each pod's command picks one program.
ARG DEBIAN_IMAGE=debian:trixie-slim

FROM ${DEBIAN_IMAGE} AS lab
RUN mkdir -p /usr/share/man/man1 \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        gunicorn python3-httpbin python3-django python3-django-prometheus tomcat10 tomcat10-examples nginx redis-server \
    && apt-get clean
# Every program serves on 8080, where the measuring sidecar expects it.
RUN echo 'server { listen 8080; root /var/www/html; index index.nginx-debian.html; }' >/etc/nginx/sites-available/default
# A new Django project, with django-prometheus switched on in its settings.
RUN django-admin startproject site_config /srv \
    && cd /srv/site_config \
    && echo 'DEBUG, ALLOWED_HOSTS = False, ["*"]' >>settings.py \
    && echo 'INSTALLED_APPS += ["django_prometheus"]' >>settings.py \
    && echo 'MIDDLEWARE.insert(0, "django_prometheus.middleware.PrometheusBeforeMiddleware")' >>settings.py \
    && echo 'MIDDLEWARE.append("django_prometheus.middleware.PrometheusAfterMiddleware")' >>settings.py \
    && echo 'from django.urls import include; urlpatterns += [path("", include("django_prometheus.urls"))]' >>urls.py
ENV CATALINA_HOME=/usr/share/tomcat10 CATALINA_BASE=/var/lib/tomcat10 CATALINA_TMPDIR=/tmp
