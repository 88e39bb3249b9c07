# One image for every service. From the project's root:
#   docker build --file deploy/Dockerfile --tag hearthbeat:0.4.0 .
FROM python:3.11-slim AS build
WORKDIR /source
RUN python -m venv --without-pip /opt/hearthbeat
COPY requirements.txt .
RUN pip --python /opt/hearthbeat install --no-cache-dir --require-hashes -r requirements.txt
COPY . .
RUN pip --python /opt/hearthbeat install --no-cache-dir --no-deps .

FROM python:3.11-slim
COPY --from=build /opt/hearthbeat /opt/hearthbeat
ENV PATH=/opt/hearthbeat/bin:$PATH
# A hub's new volume takes this folder's owner.
RUN install -d -o 10001 -g 10001 -m 700 /var/lib/hearthbeat
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENTRYPOINT ["hearthbeat"]
CMD ["--help"]
