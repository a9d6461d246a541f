// The nRF52840's serial port: UARTE or the older UART, as ENABLE chooses. Renode's model is one or the other for good.
using System;
using System.Collections.Generic;
using Antmicro.Renode.Core;
using Antmicro.Renode.Peripherals.UART;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class NrfUart : NrfPart, IUART
    {
        public NrfUart(IMachine machine) : base(machine)
        {
        }

        public event Action<byte> CharReceived;

        public uint BaudRate => (uint)(this[Baud] * 16e6 / Math.Pow(2, 32));

        public Bits StopBits => Bits.One;

        public Parity ParityBit => Parity.None;

        public override void Reset()
        {
            base.Reset();
            isReceiving = false;
        }

        public void WriteChar(byte value)
        {
            incoming.Enqueue(value);
            Receive();
        }

        public override uint ReadDoubleWord(long offset)
        {
            if(offset == ReceivedByte && incoming.TryDequeue(out var value))
            {
                this[ReceivedByte] = value;
                Receive();
            }
            return base.ReadDoubleWord(offset);
        }

        public override void WriteDoubleWord(long offset, uint value)
        {
            base.WriteDoubleWord(offset, value);
            if(offset == ByteToSend && this[Enable] == 4)
            {
                CharReceived?.Invoke((byte)value);
                Raise(ByteSent);
            }
        }

        protected override void Task(long task)
        {
            switch(task)
            {
            case StartTx when HasDma:
                Raise(TxStarted);
                Array.ForEach(Fetch(this[TxPointer], this[TxAmount] = Field(TxCount, 0, 16)), value => CharReceived?.Invoke(value));
                Raise(ByteSent);
                Raise(EndTx);
                break;
            case StopTx:
                Raise(TxStopped);
                break;
            case StartRx:
                (isReceiving, buffer, size, filled) = (true, this[RxPointer], Field(RxCount, 0, 16), 0);
                Raise(RxStarted);
                Receive();
                break;
            case StopRx or FlushRx:
                EndReceiving();
                Raise(task == StopRx ? RxTimeout : EndRx);
                break;
            }
        }

        private bool HasDma => this[Enable] == 8;

        private void Receive()
        {
            if(isReceiving && incoming.Count > 0)
            {
                Raise(ByteReady);
            }
            while(HasDma && isReceiving && filled < size && incoming.TryDequeue(out var value))
            {
                Store(buffer + filled++, new[] { value });
                if(filled == size)
                {
                    EndReceiving();
                    Task(HasShortcut(5) ? StartRx : HasShortcut(6) ? StopRx : -1);
                }
            }
        }

        private void EndReceiving()
        {
            if(isReceiving && HasDma)
            {
                Raise(EndRx);
            }
            (isReceiving, this[RxAmount], filled) = (false, filled, 0);
        }

        private bool isReceiving;
        private uint buffer, size, filled;
        private readonly Queue<byte> incoming = new Queue<byte>();

        private const long StartRx = 0x000, StopRx = 0x004, StartTx = 0x008, StopTx = 0x00C, FlushRx = 0x02C;
        private const long ByteReady = 0x108, EndRx = 0x110, ByteSent = 0x11C, EndTx = 0x120, RxTimeout = 0x144, RxStarted = 0x14C, TxStarted = 0x150, TxStopped = 0x158;
        private const long ReceivedByte = 0x518, ByteToSend = 0x51C, Baud = 0x524;
        private const long RxPointer = 0x534, RxCount = 0x538, RxAmount = 0x53C, TxPointer = 0x544, TxCount = 0x548, TxAmount = 0x54C;
    }
}
