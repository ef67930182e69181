<!-- Debezium's connector for MongoDB. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>leafcutter</groupId>
  <artifactId>debezium</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <repositories>
    <!-- Switches off a second repository that Debezium's parent names. Nothing here needs it. -->
    <repository>
      <id>confluent</id>
      <url>file:///dev/null</url>
      <releases><enabled>false</enabled></releases>
      <snapshots><enabled>false</enabled></snapshots>
    </repository>
  </repositories>
  <dependencies>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-connector-mongodb</artifactId>
      <version>3.6.1.Final</version>
    </dependency>
  </dependencies>
</project>
