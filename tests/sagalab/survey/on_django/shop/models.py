from uuid import uuid4

from django.db import models


class Order(models.Model):
    status = models.CharField(max_length=20, default="new")
    total = models.IntegerField(default=10)
    points = models.IntegerField(default=0)
    token = models.CharField(max_length=40, default="")
    expires = models.DateTimeField(null=True)
    updated = models.DateTimeField(auto_now=True)


class Invoice(models.Model):
    order = models.OneToOneField(Order, models.CASCADE)
    number = models.UUIDField(default=uuid4)


class Line(models.Model):
    order = models.ForeignKey(Order, models.CASCADE)
    text = models.CharField(max_length=40)
