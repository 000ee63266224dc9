FROM python:3.11-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/fagtb/bin:$PATH
RUN python -m venv /opt/fagtb
WORKDIR /source
COPY constraints.txt ./
# PyPI's torch brings gigabytes of GPU libraries that training does not use.
RUN pip install --no-deps -c constraints.txt --index-url https://download.pytorch.org/whl/cpu torch
COPY pyproject.toml README.md LICENSE ./
COPY fagtb fagtb
COPY service service
RUN pip install -c constraints.txt ".[s3]"

FROM python:3.11-slim-bookworm
# LightGBM needs OpenMP.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home fagtb \
    && install -d -o fagtb -g fagtb /data
COPY --from=build /opt/fagtb /opt/fagtb
ENV PATH=/opt/fagtb/bin:$PATH
ENV ORT_DISABLE_TELEMETRY=1
ENV FAGTB_HOST=0.0.0.0 FAGTB_PORT=8000 FAGTB_DATA_DIR=/data
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['FAGTB_PORT'])); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["fagtb"]
CMD ["serve"]
