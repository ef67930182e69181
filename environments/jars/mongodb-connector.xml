<!-- The MongoDB Kafka connector. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>leafcutter</groupId>
  <artifactId>mongodb-connector</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.mongodb.kafka</groupId>
      <artifactId>mongo-kafka-connect</artifactId>
      <version>2.0.1</version>
    </dependency>
    <!-- The connector asks for any 4.7. -->
    <dependency>
      <groupId>org.mongodb</groupId>
      <artifactId>mongodb-driver-sync</artifactId>
      <version>4.7.2</version>
    </dependency>
  </dependencies>
</project>
