# promtool is large, so its checks are not part of `make test`.

test-monitoring: ## Check the metrics and the alert rules with promtool, in the lab; with sudo
	$(call prepare,monitoring,$(BUILD)/peergate)
	$(Q)$(LAB) tests/monitoring/check

.PHONY: test-monitoring
