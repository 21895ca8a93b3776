<?xml version="1.0" encoding="UTF-8"?>
<!-- A sample with every element that import-config knows, each with a value of its own. -->
<properties>
  <multicastAddress>239.10.20.30</multicastAddress>
  <multicastPort>45001</multicastPort>
  <multicastTtl>4</multicastTtl>
  <interface>192.0.2.17</interface>
  <priority>20</priority>
  <applicationHeartbeatUrl>http://localhost:8000/alive?deep=1&amp;quiet=1</applicationHeartbeatUrl>
  <applicationPort>8000</applicationPort>
  <masterProxyPort>8100</masterProxyPort>
  <statusFilePath>/srv/büro/cluster.status</statusFilePath>
  <readTimeout>2500</readTimeout>
  <checkInterval>1500</checkInterval>
  <connectTimeout>750</connectTimeout>
  <rise>3</rise>
  <fall>5</fall>
  <masterHeartbeatIntervalMillis>800</masterHeartbeatIntervalMillis>
  <masterMissedHeartbeatsToFail>6</masterMissedHeartbeatsToFail>
  <backupHeartbeatIntervalMillis>2000</backupHeartbeatIntervalMillis>
  <backupMissedHeartbeatsToFail>7</backupMissedHeartbeatsToFail>
</properties>
