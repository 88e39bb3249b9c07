# tests/deploy/tools.py looks in the same folder.
DEPLOY_TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/hearthbeat/deploy-tools

.PHONY: deploy-tools broker-files nats-chart

deploy-tools: $(DEPLOY_TOOLS)/bin/promtool  ## Install what tests/deploy runs. Takes micromamba

$(DEPLOY_TOOLS)/installed:
	micromamba create --yes --quiet --prefix $(DEPLOY_TOOLS) --channel conda-forge \
		kubernetes-helm=4.2 kubernetes-server=1.34 etcd=3.4 grpcurl=1.9 docker-compose=5 openssl
	touch $@

# Only unpacked, since installing the package would start a Prometheus server.
$(DEPLOY_TOOLS)/bin/promtool: | $(DEPLOY_TOOLS)/installed
	$(SUDO) apt-get update -qq
	cd $(DEPLOY_TOOLS) && apt-get download -qq prometheus && \
		dpkg --fsys-tarfile prometheus_*.deb | tar -x --strip-components 2 ./usr/bin/promtool && \
		rm prometheus_*.deb

deploy/.env: | .venv/.run  ## Make the secrets for Compose or Kubernetes, once
	umask 077 && $(BIN)/python deploy/new_secrets.py > $@ || { rm -f $@; exit 1; }

broker-files: dev  ## Write the chart's and Compose's broker configuration again
	$(BIN)/python deploy/broker_files.py

nats-chart: dev deploy-tools  ## NATS_CHART=FOLDER: run the services on the official chart's cluster
	NATS_CHART=$(abspath $(NATS_CHART)) $(BIN)/pytest --verbose tests/deploy/official_nats_chart.py
