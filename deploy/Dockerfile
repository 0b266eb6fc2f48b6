# From the root of Sayso's repository:
#   docker build -f deploy/Dockerfile --build-context project=../my-bot -t my-bot .

# Your bot's folder, which --build-context puts in this stage's place.
FROM scratch AS project

FROM python:3.15-slim AS build
# For requirements that are given as git URLs.
RUN apt-get update && apt-get install -y --no-install-recommends git
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
RUN python -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH
COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src

WORKDIR /app
RUN --mount=type=bind,from=project,target=/project \
    tar -C /project -c --exclude='.env*' --exclude='*.env' --exclude=.venv --exclude=.sayso --exclude=.git . | tar -x
RUN if [ -f requirements.txt ]; then pip install --no-cache-dir --requirement requirements.txt; fi

FROM python:3.15-slim
RUN useradd --uid 10001 --no-create-home sayso && install -d -o sayso -m 700 /data
COPY --from=build /opt/venv /opt/venv
COPY --from=build --chown=10001 /app /app
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1 PORT=8000 SAYSO_DATA_FOLDER=/data
WORKDIR /app
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['PORT'])); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["sayso"]
CMD ["run"]
